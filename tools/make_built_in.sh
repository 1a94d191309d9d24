#!/usr/bin/env bash
# Simulates the built-in models' cohort, trains them, and writes their weights to assets/models.
# Afterwards, acceptance/test_built_in.py gives the figures for their cards.
#
# SULCUS_DATA=... tools/make_built_in.sh NEW_FOLDER
set -euo pipefail
project=$(dirname "$0")/.. work=$1 heads=$SULCUS_DATA/heads
sulcus=${SULCUS_BINARY:-$project/target/release/sulcus}

# Colin27 and the Siemens head are kept for testing.
"$sulcus" simulate --out "$work/heads" --subjects 1200 --seed 1 --prepared-for atrophy-cnn \
  --from template "$heads"/{sub-0001_orig.mgz,studyforrest_t1.nii.gz,philips_t1.nii.gz,brainchop_t1.nii.gz}
for name in atrophy-cnn atrophy-resattnet; do
  "$sulcus" train "$work/heads" --out "$work/$name" --config "$name" --prepared --cache "$work/cache"
  "$sulcus" models convert "$work/$name" --half --fold --out "$project/assets/models/$name.safetensors"
done

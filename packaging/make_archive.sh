#!/usr/bin/env bash
# Packs a built program with its manual and its licences: as a .zip if it is an .exe, and otherwise as a .tar.gz.
#
# packaging/make_archive.sh target/release/sulcus FOLDER/NAME
set -euo pipefail
project=$(dirname "$0")/.. binary=$1 stage=$2
mkdir "$stage"
cp -r "$binary" "$project"/{README.md,CHANGELOG.md,LICENSE-MIT,LICENSE-APACHE,docs} "$stage"
cat "$project"/assets/template/{README.md,COPYING} > "$stage/TEMPLATE-TERMS"
cd "$(dirname "$stage")"
name=$(basename "$stage")
if [[ $binary == *.exe ]]; then 7z a "$name.zip" "$name"; else tar -czf "$name.tar.gz" "$name"; fi
rm -r "$name"

name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest Ubuntu on offer, so that the program runs on Debian 12's glibc.
          - { name: linux-x86_64, os: ubuntu-22.04, features: "" }
          - { name: linux-x86_64-cuda, os: ubuntu-22.04, features: cuda }
          - { name: macos-arm64, os: macos-15, features: metal }
          - { name: windows-x86_64, os: windows-2022, features: "" }
    runs-on: ${{ matrix.os }}
    env:
      NAME: sulcus-${{ matrix.name }}
      BINARY: target/release/sulcus${{ startsWith(matrix.os, 'windows') && '.exe' || '' }}
      FEATURES: ${{ matrix.features }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - if: matrix.features == 'cuda'
        name: Install the CUDA toolkit
        run: |
          cuda=$RUNNER_TEMP/cuda
          "$CONDA/bin/conda" create --yes --quiet --prefix "$cuda" --override-channels --channel conda-forge \
            --file packaging/cuda-packages.txt
          echo "$cuda/bin" >> "$GITHUB_PATH"
          {
            echo "CUDA_HOME=$cuda"
            echo "CUDA_COMPUTE_CAP=80"
            echo "LIBRARY_PATH=$cuda/lib:$cuda/lib/stubs:$cuda/targets/x86_64-linux/lib/stubs"
          } >> "$GITHUB_ENV"
      - run: cargo build --release --locked --features "$FEATURES"
      # The CUDA build does not start without NVIDIA's driver.
      - if: matrix.features != 'cuda'
        name: Score a head
        run: '"$BINARY" classify assets/template/colin27.nii.gz | grep "Atrophy pattern: none"'
      - run: mkdir dist && packaging/make_archive.sh "$BINARY" "dist/$NAME"
      - if: matrix.name == 'linux-x86_64'
        run: packaging/make_deb.sh "$BINARY" dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist/*

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum sulcus* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --notes "Research use only." sulcus* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}

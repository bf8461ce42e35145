# For a tag such as v0.3.0: tests on each system, and publishes the binaries that were tested, with their checksums.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - name: The tag has a version and a changelog entry
        run: |
          version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml | head -n 1)
          if [ "$GITHUB_REF_NAME" != "v$version" ] || ! grep -qxF "## $version" CHANGELOG.md; then
            echo "::error::The tag must be v$version, and CHANGELOG.md must have an entry for $version."
            exit 1
          fi
      - name: Test
        run: |
          rustup default "$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)"
          cargo test --locked

  build:
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          # These are linked statically, and so run on old distributions and on Alpine.
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
          - { target: aarch64-pc-windows-msvc, runner: windows-11-arm }
    env:
      TARGET: ${{ matrix.target }}
      CARGO_PROFILE_RELEASE_STRIP: symbols
    steps:
      - uses: actions/checkout@v5
      - name: Test and build
        run: |
          rustup default "$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)"
          rustup target add "$TARGET"
          ending=
          case $TARGET in
            *-musl)
              sudo apt-get update
              sudo apt-get install -y musl-tools
              export "CC_${TARGET//-/_}=musl-gcc"
              ;;
            *-msvc)
              # So that it needs no Visual C++ runtime.
              export RUSTFLAGS='-C target-feature=+crt-static'
              ending=.exe
              ;;
          esac
          cargo test --locked --release --target "$TARGET" --test platform
          mkdir dist
          cp "target/$TARGET/release/tfstate-fix$ending" "dist/tfstate-fix-$TARGET$ending"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  publish:
    needs: [check, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # Otherwise, on GitHub Enterprise Server, gh would send the token to github.com.
          export GH_HOST=${GITHUB_SERVER_URL#*://} GH_ENTERPRISE_TOKEN=$GH_TOKEN
          (cd dist && sha256sum tfstate-fix-* > SHA256SUMS)
          awk -v title="## ${GITHUB_REF_NAME#v}" '/^## / { wanted = $0 == title; next } wanted' CHANGELOG.md |
            sed "s|](docs/|]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs/|g" > "$RUNNER_TEMP/notes.md"
          is_early=false
          [[ $GITHUB_REF_NAME != *-* ]] || is_early=true
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --prerelease="$is_early" \
            --notes-file "$RUNNER_TEMP/notes.md" dist/*

  try:
    needs: publish
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15, windows-2025]
    steps:
      - uses: actions/checkout@v5
      # The action alone would build from source if it found no binary.
      - name: Download
        run: scripts/install-release "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" "$RUNNER_TEMP/bin"
      - uses: ./
        with:
          repository: ${{ github.repository }}
          version: ${{ github.ref_name }}
          states: testdata/demo

# Untested: this workflow has never run, and the app has only been built on Linux.
name: Desktop app
on: workflow_dispatch
permissions:
  contents: read
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python packaging/bootstrap.py libraries
      - run: pip install . pyinstaller
      - run: pyinstaller packaging/app/edgeviewer.spec
      - run: dist/edgeviewer/edgeviewer run --demo
      - run: tar -czf edgeviewer.tar.gz -C dist .
      - uses: actions/upload-artifact@v4
        with:
          name: edgeviewer-${{ matrix.os }}
          path: edgeviewer.tar.gz

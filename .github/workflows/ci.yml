name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - uses: actions/setup-node@v7
        with:
          node-version: "26"
      - run: bash .ci/run
        env:
          # The real footage is not ours to distribute, so the tests that read it skip here.
          JLDVIDEO_REQUIRE_DATA: ""

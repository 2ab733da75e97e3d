name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: bash .ci/run
        env:
          # The real footage is not ours to distribute, so the tests that read it skip here.
          JLDVIDEO_REQUIRE_DATA: ""

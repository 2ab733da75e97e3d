name: jldvideo
description: Fail the job if an encode looks too different from its source, has a bad second, or adds banding.
branding:
  icon: film
  color: blue

inputs:
  reference:
    description: The source video. Give this and encodes, or else catalog.
  encodes:
    description: Its encodes or playlists, one a line. A line may be LABEL=FILE, or a pattern such as out/*.mp4.
  catalog:
    description: A table of pairs, or a folder of titles.
  fail-above:
    description: The highest JLD of a whole title, such as 0.05.
  fail-worst:
    description: The highest JLD of any one second, such as 0.1.
  fail-banding:
    description: The most CAMBI that an encode may add, such as 5.
  baseline:
    description: The label that the others are compared with.
  options:
    description: Other options of the command, one a line, such as --vmaf or --display=1080p.
  out:
    description: The folder for report.html, junit.xml and summary.md.
    default: jldvideo-results
  torch-index-url:
    description: Where PyTorch comes from. The default has the small build for CPUs; leave it empty for pip's own index.
    default: https://download.pytorch.org/whl/cpu

outputs:
  status:
    description: The command's exit status. 1 is a failed gate, 2 bad input, and 3 a fault.
    value: ${{ steps.score.outputs.status }}

# Inputs reach a script only through its environment, so that no file's name is ever run.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.15"
        update-environment: false

    - id: install
      name: Install jldvideo
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        TORCH_INDEX_URL: ${{ inputs.torch-index-url }}
      run: |
        venv="$RUNNER_TEMP/jldvideo/venv"
        "$PYTHON" -m venv "$venv"
        # Only PyTorch itself: an older pip cannot install what it depends on from PyTorch's index.
        "$venv/bin/pip" install --quiet --no-compile --no-deps ${TORCH_INDEX_URL:+--index-url "$TORCH_INDEX_URL"} torch
        "$venv/bin/pip" install --quiet --no-compile "${GITHUB_ACTION_PATH}[s3]"
        revisions=$("$venv/bin/python" -I -c 'from jldvideo.encoders.weights import REVISIONS as r; print(*r.values(), sep="-")')
        echo "key=jldvideo-weights-$revisions" >> "$GITHUB_OUTPUT"

    - id: weights
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/jldvideo/weights
        key: ${{ steps.install.outputs.key }}

    - id: download
      name: Download the weights
      if: steps.weights.outputs.cache-hit != 'true'
      shell: bash
      run: |
        export HF_HUB_CACHE="$RUNNER_TEMP/jldvideo/weights"
        "$RUNNER_TEMP/jldvideo/venv/bin/python" -I -c 'from jldvideo.encoders.weights import Checkpoint; Checkpoint("dinov2").path'

    # Now, since a job that fails its gate would save nothing at its end.
    - if: steps.weights.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/jldvideo/weights
        key: ${{ steps.install.outputs.key }}

    - id: score
      name: Score
      shell: bash
      env:
        REFERENCE: ${{ inputs.reference }}
        ENCODES: ${{ inputs.encodes }}
        CATALOG: ${{ inputs.catalog }}
        FAIL_ABOVE: ${{ inputs.fail-above }}
        FAIL_WORST: ${{ inputs.fail-worst }}
        FAIL_BANDING: ${{ inputs.fail-banding }}
        BASELINE: ${{ inputs.baseline }}
        OPTIONS: ${{ inputs.options }}
        OUT: ${{ inputs.out }}
      run: |
        export HF_HUB_CACHE="$RUNNER_TEMP/jldvideo/weights"
        options=(
          "--junit=$OUT/junit.xml" "--summary=$OUT/summary.md"
          ${FAIL_ABOVE:+"--fail-above=$FAIL_ABOVE"} ${FAIL_WORST:+"--fail-worst=$FAIL_WORST"}
          ${FAIL_BANDING:+"--fail-banding=$FAIL_BANDING"} ${BASELINE:+"--baseline=$BASELINE"}
        )
        while read -r line; do options+=(${line:+"$line"}); done <<< "$OPTIONS"
        if [[ $CATALOG && ! $REFERENCE$ENCODES ]]; then
          command=(catalog "--out=$OUT" "${options[@]}" -- "$CATALOG")
        elif [[ $REFERENCE && $ENCODES && ! $CATALOG ]]; then
          command=(score "--report=$OUT/report.html" "${options[@]}" -- "$REFERENCE")
          IFS=$'\n'  # Patterns are expanded, and names are not split at spaces.
          while read -r line; do
            # shellcheck disable=SC2206
            if [[ -e $line ]]; then command+=("$line"); else command+=($line); fi
          done <<< "$ENCODES"
        else
          echo "::error::jldvideo needs reference and encodes, or else catalog"
          exit 2
        fi
        mkdir -p -- "$OUT"
        started=$(mktemp "$RUNNER_TEMP/jldvideo/started.XXXXXX")
        status=0
        "$RUNNER_TEMP/jldvideo/venv/bin/jldvideo" "${command[@]}" || status=$?
        if [[ $OUT/summary.md -nt $started ]]; then cat -- "$OUT/summary.md" >> "$GITHUB_STEP_SUMMARY"; fi
        echo "status=$status" >> "$GITHUB_OUTPUT"
        exit "$status"

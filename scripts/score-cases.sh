#!/usr/bin/env bash
# Scores the built executable on the labelled cases, if they are beside the checkout.
set -euo pipefail

shared=../shared
[[ -d $shared/cases ]] || exit 0
score=(python3 "$shared/tools/score.py" --bin build/release/xla-doctor)
"${score[@]}" "$shared"/cases/logs/core-*
"${score[@]}" --min 0.95 "$shared/cases/logs"
"${score[@]}" "$shared/cases/profiles" "$shared/cases/graphs" "$shared/cases/jobs"
"${score[@]}" --min 0.95 "$shared/cases/reports"
python3 "$shared/tools/score_plan.py" --bin build/release/xla-doctor --python build/venv/bin/python "$shared/cases/slices"
rm -rf build/dressed build/pasted
python3 "$shared/tools/dress.py" "$shared/cases/logs" build/dressed
"${score[@]}" --min 0.95 build/dressed
python3 "$shared/tools/paste.py" "$shared/cases/logs" build/pasted
"${score[@]}" --min 0.95 build/pasted

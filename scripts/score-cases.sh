#!/usr/bin/env bash
# Scores the built executable on the labelled cases, if they are beside the checkout.
set -euo pipefail

shared=../shared
[[ -d $shared/cases ]] || exit 0
score=(python3 "$shared/tools/score.py" --bin build/release/xla-doctor)
"${score[@]}" "$shared"/cases/logs/core-*
"${score[@]}" --min 0.95 "$shared/cases/logs"
"${score[@]}" "$shared/cases/profiles" "$shared/cases/graphs" "$shared/cases/jobs" "$shared/cases/efficiency"
"${score[@]}" --min 0.95 "$shared/cases/reports"
"${score[@]}" --min 0.94 "$shared/cases/slow"
for scripts in slices idioms wasteful; do
  python3 "$shared/tools/score_plan.py" --bin build/release/xla-doctor --python build/venv/bin/python "$shared/cases/$scripts"
done
python3 "$shared/tools/score_measured.py" --bin build/release/xla-doctor --python build/venv/bin/python "$shared/cases/measured"
rm -rf build/dressed build/pasted
python3 "$shared/tools/dress.py" "$shared/cases/logs" build/dressed
"${score[@]}" --min 0.95 build/dressed
python3 "$shared/tools/paste.py" "$shared/cases/logs" build/pasted
"${score[@]}" --min 0.95 build/pasted
python3 "$shared/tools/faults.py" --bin build/release/xla-doctor --python build/venv/bin/python \
  nan_in_a_table_is_found sweep_runs_are_kept_apart secrets_stay_out_of_reports saved_report_is_no_evidence \
  readme_and_data_are_no_evidence log_with_nul_bytes_is_read half_read_log_is_not_called_healthy \
  gate_fails_a_run_that_died half_written_line_is_no_slowdown trainers_step_beats_the_row_number \
  second_run_of_an_export_counts other_columns_do_not_hide_a_table open_quote_loses_no_rows_silently \
  graph_keeps_accented_paths named_hlo_proto_is_read_or_named config_with_an_emoji_is_read
((EUID != 0)) || python3 "$shared/tools/faults.py" --bin build/release/xla-doctor --python build/venv/bin/python \
  user_can_write_in_a_trial root_can_write_in_a_users_project trial_can_write_beside_a_mount \
  trial_reaches_no_socket_or_fifo trial_sees_data_in_dev_shm trial_runs_without_namespaces plan_of_the_cpu_branch_says_so

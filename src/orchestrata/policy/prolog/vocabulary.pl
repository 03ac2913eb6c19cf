/*  What rules can ask about. The first argument of each fact is the task's id, so a fact about
    a task also holds for its result. All text is atoms.
*/
:- module(vocabulary,
          [ task_text/2, project/2, agent/2, harness/2, model/2, attempt/2, label/2, allowlist/2,
            check/2, read_only/1, exhausted/2, missing_command/3,

            answer/2, changed/3, change_count/2, check_exit/3, criterion/3, question/2, child/3,
            outside_allowlist/2, changed_configuration/2, conflict_markers/2, host_runs/3,
            holds_credential/2, adds_secret/3, ignored_response/1, held_child/2, objection/2,
            escaping_link/2, submodule_edit/2, props_up_checks/2,
            edits_tests/2, starts_runner/4, tests_ran/5,
            tests_cut_short/3, base_tests_ran/5, base_tests_cut_short/3, base_check/3,

            changed/2, check_passed/2, check_failed/2, mentions/2, under/2, matches/2
          ]).

:- dynamic
    task_text/2, project/2, agent/2, harness/2, model/2, attempt/2, label/2, allowlist/2,
    check/2, read_only/1, exhausted/2, missing_command/3,

    answer/2, changed/3, change_count/2, check_exit/3, criterion/3, question/2, child/3,
    outside_allowlist/2, changed_configuration/2, conflict_markers/2, host_runs/3,
    holds_credential/2, adds_secret/3, ignored_response/1, held_child/2, objection/2,
    escaping_link/2, submodule_edit/2, props_up_checks/2,
    edits_tests/2, starts_runner/4, tests_ran/5,
    tests_cut_short/3, base_tests_ran/5, base_tests_cut_short/3, base_check/3.

changed(Result, Path) :-
    changed(Result, Path, _).

check_passed(Result, Check) :-
    check_exit(Result, Check, 0).

check_failed(Result, Check) :-
    check_exit(Result, Check, Code),
    Code \== 0.

mentions(Task, Words) :-
    task_text(Task, Text),
    downcase_atom(Text, LowerText),
    downcase_atom(Words, LowerWords),
    once(sub_atom(LowerText, _, _, _, LowerWords)).

under(Path, Folder) :-
    (   sub_atom(Folder, _, 1, 0, /)
    ->  Prefix = Folder
    ;   atom_concat(Folder, /, Prefix)
    ),
    sub_atom(Path, 0, _, _, Prefix).

matches(Path, Pattern) :-
    wildcard_match(Pattern, Path).

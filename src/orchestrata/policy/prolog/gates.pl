/*  The two gates.

    Each gives ruling(Refusals, Holds, Verification). The work may go on only if there is no
    refusal, and may land without a person only if there is also no hold.
*/
:- module(gates, [may_execute/2, may_complete/2]).

:- use_module(vocabulary).
:- use_module(wording).
:- use_module(rules, [denials/3]).

may_execute(Task, ruling(Refusals, [], unverified)) :-
    reasons(execute_refusal(Task), BuiltIn),
    denials(deny_execute, Task, Denials),
    distinct_reasons([BuiltIn, Denials], Refusals).

may_complete(Result, ruling(Refusals, Holds, Verification)) :-
    reasons(complete_refusal(Result), BuiltIn),
    denials(deny_complete, Result, Denials),
    distinct_reasons([BuiltIn, Denials], Refusals),
    (   Refusals == []
    ->  reasons(hold(Result), Holds),
        verification(Result, Verification)
    ;   Holds = [],
        Verification = unverified
    ).

verification(Result, verified) :-
    check_passed(Result, _),
    \+ props_up_checks(Result, _),
    \+ shortfall(Result, _, _, _),
    !.
verification(_, unverified).

/*  A reason is one of these (see wording.pl):

    say(Sentence)                   that sentence
    each(Format, Arguments, Goal)   a sentence for each solution of Goal
    all(Format, Item, Goal)         one sentence that lists every Item, if there is any
*/

execute_refusal(Task, each('~w', [Sentence], exhausted(Task, Sentence))).
execute_refusal(Task, each('The check `~w` needs `~w`, which the sandbox does not have. \c
                            Install it or put it on PATH, add its folder to `sandbox.read`, \c
                            or name another check with `orchestrata resume --check CMD`.',
                           [Check, Program],
                           missing_command(Task, Check, Program))).

complete_refusal(Result, each('~w', [Sentence], objection(Result, Sentence))).
complete_refusal(Result, say('Nothing was changed.')) :-
    lacks_change(Result).
complete_refusal(Result, say('The task is read-only and needs an answer, but none was given.')) :-
    read_only(Result),
    answer(Result, Answer),
    normalize_space(atom(''), Answer).
complete_refusal(Result, all('The task is read-only, but it changed ~w.',
                             Path, changed(Result, Path))) :-
    read_only(Result).
complete_refusal(Result, all('Changed outside the allowlist: ~w.',
                             Path, outside_allowlist(Result, Path))).
complete_refusal(Result, all('Changed Orchestrata''s own configuration: ~w.',
                             Path, changed_configuration(Result, Path))).
complete_refusal(Result, all('Merge conflict markers remain in ~w.',
                             Path, conflict_markers(Result, Path))).
complete_refusal(Result, all('A token of the agent''s own login is in ~w.',
                             Path, holds_credential(Result, Path))).
complete_refusal(Result, each('The check `~w` failed with exit code ~w.', [Check, Code],
                              ( check_exit(Result, Check, Code), integer(Code), Code =\= 0 ))).
complete_refusal(Result, each('The check `~w` was stopped at a limit.', [Check],
                              check_exit(Result, Check, stopped))).
complete_refusal(Result, each('The check `~w` has not run.', [Check],
                              ( check(Result, Check), \+ check_exit(Result, Check, _) ))) :-
    \+ lacks_change(Result).
complete_refusal(Result, each('The check `~w` exited with 0, but ~w. Every test must run: none \c
                               may be skipped, and no code may end the runner early.',
                              [Check, What], shortfall(Result, Check, refuse, What))).
complete_refusal(Result, each('An acceptance criterion is not met: ~w', [Text],
                              criterion(Result, Text, unmet))).
complete_refusal(Result, each('A question is still open: ~w', [Text],
                              question(Result, Text))).
complete_refusal(Result, each('The child task ~w is still ~w.', [Child, Status],
                              ( child(Result, Child, Status),
                                memberchk(Status, [queued, running, waiting]) ))).

lacks_change(Result) :-
    \+ read_only(Result),
    \+ changed(Result, _).

hold(Result, each('~w adds what looks like a secret, at line ~w.', [Path, Line],
                  adds_secret(Result, Path, Line))).
hold(Result, say('No check ran, so the change is unverified.')) :-
    \+ read_only(Result),
    \+ check_exit(Result, _, _).
hold(Result, say('The agent changed nothing after your response.')) :-
    ignored_response(Result).
hold(Result, all('The checks pass only with the agent''s own edits to ~w.',
                 Path, props_up_checks(Result, Path))).
hold(Result, each('The check `~w` passed, but ~w.', [Check, What],
                  shortfall(Result, Check, hold, What))).
hold(Result, each('~w is ~w, which runs outside the sandbox.', [Path, What],
                  host_runs(Result, Path, What))).
hold(Result, all('It holds work that a person should review, from ~w.',
                 Child, held_child(Result, Child))).
hold(Result, each('~w is a symlink that leads out of the project.', [Path],
                  escaping_link(Result, Path))).
hold(Result, all('Edits inside a submodule were left out, and will not land: ~w.',
                 Path, submodule_edit(Result, Path))).

/*  shortfall(+Result, -Check, ?Ruling, -What): a check passed without proof that its tests ran.

    Ruling is `refuse` where the change kept tests from running, and `hold` where tests may have
    been removed on purpose, or the base has no better proof.
*/
shortfall(Result, Check, Ruling, What) :-
    check_passed(Result, Check),
    lacks_tests(Result, Check, Ruling, Format-Arguments),
    format(atom(What), Format, Arguments).

lacks_tests(Result, Check, Ruling, Words) :-
    base_tests_ran(Result, Check, Runner, Before, _),
    \+ tests_ran(Result, Check, Runner, _, _),
    (   starts_runner(Result, Check, Runner, _)
    ->  Ruling = refuse,
        Words = '~w gave no report of its tests, as it does on the base'-[Runner]
    ;   Before > 0,
        Ruling = hold,
        Words = 'it no longer runs ~w, whose count of tests on the base is ~D'-[Runner, Before]
    ).
lacks_tests(Result, Check, Ruling,
            '~w ran ~D of the ~D tests that it runs on the base, and skipped ~D'-
            [Runner, Ran, Before, Skipped]) :-
    base_tests_ran(Result, Check, Runner, Before, SkippedBefore),
    tests_ran(Result, Check, Runner, Ran, Skipped),
    Ran < Before,
    NewlySkipped is Skipped - SkippedBefore,
    (   \+ tests_cut_short(Result, Check, Runner),
        may_be_meant(Result, Ran, NewlySkipped)
    ->  Ruling = hold
    ;   Ruling = refuse
    ).
lacks_tests(Result, Check, Ruling, '~w ran no test, and skipped ~D'-[Runner, Skipped]) :-
    tests_ran(Result, Check, Runner, 0, Skipped),
    \+ ( base_tests_ran(Result, Check, Runner, Before, _), Before > 0 ),
    (   (   tests_cut_short(Result, Check, Runner)
        ;   Skipped > 0,
            base_check(Result, Check, failed)
        )
    ->  Ruling = refuse
    ;   \+ ( tests_ran(Result, _, _, Ran, _), Ran > 0 ),
        Ruling = hold
    ).
lacks_tests(Result, Check, hold,
            '~w skipped ~D tests, and only ~D on the base'-
            [Runner, Skipped, SkippedBefore]) :-
    base_tests_ran(Result, Check, Runner, Before, SkippedBefore),
    tests_ran(Result, Check, Runner, Ran, Skipped),
    Ran >= max(Before, 1),
    Skipped > SkippedBefore.
lacks_tests(Result, Check, hold, '~w did not finish its report'-[Runner]) :-
    tests_cut_short(Result, Check, Runner),
    \+ base_tests_cut_short(Result, Check, Runner).
lacks_tests(Result, Check, hold,
            '~w gave no report of its tests, here or on the base. \c
             Let the check print the runner''s usual summary'-[Runner]) :-
    starts_runner(Result, Check, Runner, Certainty),
    \+ tests_ran(Result, Check, Runner, _, _),
    \+ base_tests_ran(Result, Check, Runner, _, _),
    (   Certainty == surely
    ->  true
    ;   base_check(Result, Check, failed),
        \+ tests_ran(Result, Check, _, _, _)
    ).

%   may_be_meant(+Result, +Ran, +NewlySkipped): fewer tests may be what the task asked for.
may_be_meant(Result, Ran, NewlySkipped) :-
    (   edits_tests(Result, _)
    ->  once(( Ran > 0 ; NewlySkipped =< 0 ))
    ;   Ran > 0,
        NewlySkipped =< 0
    ).

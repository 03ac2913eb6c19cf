/*  The request loop. A request is [Gate, Id, TaskRows, ResultRows, RuleFolders]. */
:- module(serve, [serve/0]).

:- use_module(library(lists), [member/2]).
:- use_module(gates).
:- use_module(rules).
:- use_module(vocabulary, []).
:- use_module(wire).

serve :-
    set_prolog_flag(agc_margin, 1000),          % Texts of past tasks are atoms: free them soon.
    open_wire,
    send([ready]),
    repeat,
    (   receive(Request)
    ->  answer(Request),
        fail
    ;   !
    ).

%   Any other failure ends the process, which the caller takes as a refusal.
answer(Request) :-
    (   catch(reply(Request, Reply),
              broken(File, Line, Problem, Cure),
              Reply = [broken, File, Line, Problem, Cure])
    ->  send(Reply),
        forget_facts
    ;   halt(1)
    ).

reply([Gate, Id, TaskRows, ResultRows, Folders], [ruling, Refusals, Holds, Verification]) :-
    length(ResultRows, Size),
    use_rules(Folders, Size),
    learn(Id, TaskRows),
    judge(Gate, Id, ResultRows, ruling(Refusals, Holds, Verification)).

judge(check, _, _, ruling([], [], unverified)).
judge(execute, Task, SampleRows, Ruling) :-
    may_execute(Task, Ruling),
    learn(Task, SampleRows),
    denials(deny_complete, Task, _).
judge(complete, Result, Rows, Ruling) :-
    learn(Result, Rows),
    may_complete(Result, Ruling).

learn(Id, Rows) :-
    forall(member([Name|Arguments], Rows),
           ( Fact =.. [Name, Id|Arguments],
             assertz(vocabulary:Fact) )).

forget_facts :-
    forall(fact(Fact), retractall(vocabulary:Fact)).

:- dynamic fact/1.
:- module_property(vocabulary, exports(Predicates)),
   forall(( member(Name/Arity, Predicates),
            functor(Fact, Name, Arity),
            predicate_property(vocabulary:Fact, dynamic) ),
          assertz(fact(Fact))).

/*  Turn the rule files of one folder into a module of their own. Nothing in them runs here. */
:- module(compile, [compile_rules/2, discard_rules/1]).

:- use_module(library(lists), [append/2, member/2]).
:- use_module(safe).
:- use_module(wire, [encoded/2, send/1]).
:- use_module(wording, [brief/2]).

compile_rules(Sources, Module) :-
    findall(Some, ( member([File, Text], Sources), file_entries(File, Text, Some) ), Lists),
    append(Lists, Entries),
    new_module(Module),
    forall(member(Entry, Entries), add(Entry, Module)),
    forall(member(clause(At, _, Body), Entries), vet(Body, At, Module)),
    forall(member(clause(At, Head, _), Entries), refuse_misspelt_gate(Head, At, Entries)).

discard_rules(Module) :-
    forall(( current_predicate(Module:Name/Arity), functor(Head, Name, Arity), own(Module, Head) ),
           retractall(Module:Head)).

broken(File:Line, Format, Terms, Cure) :-
    findall(Text, ( member(Term, Terms), brief(Term, Text) ), Texts),
    format(atom(Problem), Format, Texts),
    throw(broken(File, Line, Problem, Cure)).

gate(deny_execute).
gate(deny_complete).

/*  Reading. An entry is clause(File:Line, Head, Body) or declared(File:Line, Head). */

file_entries(File, Text, Entries) :-
    send([running, File, 0]),
    open_string(Text, Stream),
    call_cleanup(read_entries(Stream, File, Entries), close(Stream)).

read_entries(Stream, File, Entries) :-
    % Asking for quasi-quotations keeps the reader from running their parsers.
    Options = [double_quotes(atom), term_position(Position), quasi_quotations(_)],
    catch(read_term(Stream, Term, Options), error(Error, Where), unreadable(File, Error, Where)),
    (   Term == end_of_file
    ->  Entries = []
    ;   stream_position_data(line_count, Position, Line),
        findall(Entry, entry(Term, File:Line, Entry), Entries, Rest),
        read_entries(Stream, File, Rest)
    ).

unreadable(File, Error, Where) :-
    (   subsumes_term(stream(_, _, _, _), Where) -> arg(2, Where, Line) ; Line = 0 ),
    (   Error = syntax_error(Kind) -> functor(Kind, Name, _) ; Name = nested_too_deeply ),
    atomic_list_concat(Words, '_', Name),
    atomic_list_concat(Words, ' ', Problem),
    broken(File:Line, 'does not parse: syntax error, ~w', [Problem],
           'Check its quotes and brackets, and that each clause ends with a full stop.').

entry(Term, At, Entry) :-
    (   subsumes_term((:- _), Term)
    ->  Term = (:- Directive),
        directive(Directive, At, Entry)
    ;   subsumes_term((_ :- _), Term)
    ->  Term = (Head :- Body),
        Entry = clause(At, Head, Body)
    ;   Entry = clause(At, Term, true)
    ).

directive(Directive, At, declared(At, Head)) :-
    (   ground(Directive), Directive = dynamic(Indicators)
    ->  indicator(Indicators, Name/Arity),
        functor(Head, Name, Arity)
    ;   ground(Directive), needless(Directive)
    ->  fail
    ;   broken(At, 'has a directive, which would run code', [], 'Remove it.')
    ).

needless(discontiguous(_)).
needless(multifile(_)).
needless(module(_, _)).
needless(use_module(library(_))).
needless(use_module(library(_), _)).
needless(ensure_loaded(library(_))).
needless(encoding(utf8)).
needless(style_check(_)).

indicator((A, B), Indicator) :- ( indicator(A, Indicator) ; indicator(B, Indicator) ).
indicator([A|B], Indicator) :- ( indicator(A, Indicator) ; indicator(B, Indicator) ).
indicator(Name/Arity, Name/Arity) :- atom(Name), integer(Arity), between(0, 64, Arity).

/*  Building. */

new_module(Module) :-
    flag(rule_modules, Number, Number + 1),
    atom_concat(user_rules_, Number, Module),
    set_module(Module:base(vocabulary)),
    dynamic([Module:'$rule'/5, Module:deny_execute/3, Module:deny_complete/3]),
    forall(stand_in(Module, Head, Body),
           ( redefine_system_predicate(Module:Head),
             assertz(Module:(Head :- Body)) )).

add(declared(At, Head), Module) :-
    (   offered(Head)
    ->  true
    ;   require_definable(Head, At),
        functor(Head, Name, Arity),
        dynamic(Module:Name/Arity)
    ).
add(clause(At, Head, Body), Module) :-
    require_definable(Head, At),
    catch(assertz(Module:(Head :- Body)), error(_, _), not_a_clause(At)),
    (   Head =.. [Name, Agent, Id, Reason], gate(Name)
    ->  At = File:Line,
        encoded([running, File, Line], Notice),
        Traced = (rules:running(Line, Notice), Body),
        assertz(Module:('$rule'(File, Name, Agent, Id, Reason) :- Traced))
    ;   true
    ).

require_definable(Head, At) :-
    (   \+ plain_goal(Head)
    ->  not_a_clause(At)
    ;   reserved(Head)
    ->  functor(Head, Name, Arity),
        broken(At, 'defines ~w/~w, which is built in', [Name, Arity],
               'Choose another name; to refuse, define deny_execute/3 or deny_complete/3.')
    ;   true
    ).

not_a_clause(At) :-
    broken(At, 'is not a plain clause', [], 'Write `head.` or `head :- body.`, with no module.').

reserved(Head) :- offered(Head).
reserved(Head) :- system_predicate(Head).
reserved(Head) :- functor(Head, Name, _), memberchk(Name, [may_execute, may_complete, '$rule']).

system_predicate(Head) :-
    functor(Head, Name, Arity),
    current_predicate(system:Name/Arity).

/*  Vetting. */

own(Module, Head) :-
    functor(Head, Name, Arity),
    current_predicate(Module:Name/Arity),
    predicate_property(Module:Head, implementation_module(Module)),
    predicate_property(Module:Head, dynamic).

vet(Body, At, Module) :-
    forall(calls(Body, Goal), vet_goal(Goal, At, Module)).

vet_goal(Goal, At, Module) :-
    (   \+ plain_goal(Goal)
    ->  broken(At, 'is unsafe: it calls a variable, a module or something that is no goal', [],
               'Name each goal in the rule itself.')
    ;   Goal = format(Output, Format, _), \+ safe_format(Output, Format)
    ->  broken(At, 'is unsafe: it uses format/3 for more than making text', [],
               'Write format(atom(Text), \'...\', [...]) with ~w, ~a, ~d, ~q or the like.')
    ;   offered(Goal)
    ->  load_now(Module:Goal)
    ;   own(Module, Goal), Goal \= '$rule'(_, _, _, _, _)
    ->  true
    ;   functor(Goal, Name, Arity),
        (   system_predicate(Goal)
        ->  Format = 'is unsafe: it calls ~w/~w, which rules may not use'
        ;   Format = 'calls ~w/~w, which is unknown'
        ),
        broken(At, Format, [Name, Arity],
               'Use a predicate that docs/rules.md lists, or define it in the same folder.')
    ).

%   A library that loaded on first use would do so under the rule's limits.
load_now(Goal) :-
    ignore(predicate_property(Goal, defined)).

%   A gate with a wrong name or arity would never be asked, and so would allow everything.
refuse_misspelt_gate(Head, At, Entries) :-
    functor(Head, Name, Arity),
    (   sub_atom(Name, 0, _, _, deny),
        \+ ( gate(Name), Arity =:= 3 ),
        \+ ( member(clause(_, _, Body), Entries), calls(Body, Goal), functor(Goal, Name, Arity) )
    ->  broken(At, 'defines ~w/~w, which no gate asks', [Name, Arity],
               'Write deny_execute(Agent, Task, Reason) or deny_complete(Agent, Result, Reason).')
    ;   true
    ).

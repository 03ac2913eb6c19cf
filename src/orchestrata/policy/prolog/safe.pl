/*  What a rule may call: the vocabulary, and predicates that only compute.

    A project's rules run on the host without having been trusted, so this is narrower than
    library(sandbox), which admits assert, sleep, output, flags and loading code.
*/
:- module(safe, [offered/1, calls/2, plain_goal/1, safe_format/2, stand_in/3]).

:- use_module(library(lists), [append/3, member/2]).
:- use_module(vocabulary, []).

offered(Goal) :-
    functor(Goal, Name, Arity),
    (   pure(Predicates), memberchk(Name/Arity, Predicates)
    ;   module_property(vocabulary, exports(Predicates)), memberchk(Name/Arity, Predicates)
    ;   functor(Spec, Name, Arity), meta(Spec)
    ;   functor(Head, Name, Arity), stand_in(_, Head, _)
    ;   lambda(Goal, _)
    ),
    !.

pure([ true/0, fail/0, false/0, !/0, repeat/0, throw/1,
       (=)/2, (\=)/2, (==)/2, (\==)/2, (@<)/2, (@>)/2, (@=<)/2, (@>=)/2, compare/3,
       var/1, nonvar/1, atom/1, number/1, integer/1, float/1, atomic/1, compound/1, is_list/1,
       ground/1, functor/3, arg/3, (=..)/2, copy_term/2 ]).
pure([ (is)/2, (<)/2, (>)/2, (=<)/2, (>=)/2, (=:=)/2, (=\=)/2, between/3, succ/2, plus/3 ]).
pure([ sub_atom/5, atom_concat/3, atom_length/2, atom_chars/2, atom_codes/2, char_code/2,
       atom_number/2, number_codes/2, atomic_list_concat/2, atomic_list_concat/3, upcase_atom/2,
       downcase_atom/2, char_type/2, code_type/2, string_length/2, wildcard_match/2,
       file_base_name/2, file_directory_name/2, file_name_extension/3 ]).
pure([ length/2, member/2, memberchk/2, append/2, append/3, nth0/3, nth1/3, last/2, reverse/2,
       select/3, delete/3, subtract/3, intersection/3, union/3, subset/2, flatten/2, numlist/3,
       sort/2, sort/4, msort/2, keysort/2, list_to_set/2, sum_list/2, max_list/2, min_list/2 ]).

%   A number marks a goal that is called with that many more arguments.
meta((0, 0)).
meta((0 ; 0)).
meta((0 -> 0)).
meta((0 *-> 0)).
meta(\+ 0).
meta(not(0)).
meta(once(0)).
meta(ignore(0)).
meta(forall(0, 0)).
meta(catch(0, ?, 0)).
meta(findall(?, 0, ?)).
meta(bagof(?, ^, ?)).
meta(setof(?, ^, ?)).
meta(aggregate_all(?, 0, ?)).
meta(call(0)).
meta(call(1, ?)).
meta(call(2, ?, ?)).
meta(call(3, ?, ?, ?)).
meta(maplist(1, ?)).
meta(maplist(2, ?, ?)).
meta(maplist(3, ?, ?, ?)).
meta(include(1, ?, ?)).
meta(exclude(1, ?, ?)).
meta(partition(1, ?, ?, ?)).
meta(foldl(3, ?, ?, ?)).

%   stand_in(?Module, ?Head, ?Body): built-ins that a module of rules has its own version of.
%   Strings are atoms there, because "a.txt" would otherwise silently differ from 'a.txt'.
stand_in(M, catch(Goal, Catcher, Recovery), rules:guarded_catch(M:Goal, Catcher, M:Recovery)).
stand_in(_, format(Output, Format, Values), safe:format_atom(Output, Format, Values)).
stand_in(_, split_string(Text, At, Pad, Parts), safe:split_atom(Text, At, Pad, Parts)).
stand_in(_, sub_string(Text, B, L, A, Part), sub_atom(Text, B, L, A, Part)).
stand_in(_, string_concat(A, B, Both), atom_concat(A, B, Both)).
stand_in(_, string_lower(Text, Lower), downcase_atom(Text, Lower)).
stand_in(_, string_upper(Text, Upper), upcase_atom(Text, Upper)).
stand_in(_, string_chars(Text, Chars), atom_chars(Text, Chars)).
stand_in(_, string_codes(Text, Codes), atom_codes(Text, Codes)).
stand_in(_, atom_string(A, B), ( var(A) -> atom_concat(B, '', A) ; atom_concat(A, '', B) )).

format_atom(Output, Format, Values) :-
    arg(1, Output, Text),
    format(atom(Text), Format, Values).

split_atom(Text, Separators, Pad, Atoms) :-
    split_string(Text, Separators, Pad, Strings),
    findall(Atom, ( member(String, Strings), atom_string(Atom, String) ), Atoms).

%   calls(+Body, -Goal): Goal is Body, or a goal that Body may call in turn.
calls(Goal, Goal).
calls(Body, Goal) :-
    plain_goal(Body),
    inner(Body, Inner),
    calls(Inner, Goal).

inner(Goal, Inner) :-
    lambda(Goal, Inner).
inner(Goal, Inner) :-
    compound(Goal),
    functor(Goal, Name, Arity),
    functor(Spec, Name, Arity),
    meta(Spec),
    arg(Index, Spec, Kind),
    arg(Index, Goal, Argument),
    called(Kind, Argument, Inner).

called(^, Argument, Goal) :-
    (   subsumes_term(_^_, Argument)
    ->  Argument = _^Rest,
        called(^, Rest, Goal)
    ;   Goal = Argument
    ).
called(Extra, Closure, Goal) :-
    integer(Extra),
    (   plain_goal(Closure)
    ->  Closure =.. Parts,
        length(Arguments, Extra),
        append(Parts, Arguments, All),
        Goal =.. All
    ;   Goal = Closure
    ).

%   [X]>>Body, given exactly as many arguments as it has parameters.
lambda(Goal, Body) :-
    Goal =.. [>>, Parameters, Body|Arguments],
    is_list(Parameters),
    length(Parameters, Count),
    length(Arguments, Count).

%   A goal whose predicate can be told from its text.
plain_goal(Goal) :-
    callable(Goal),
    (   compound(Goal)
    ->  compound_name_arity(Goal, Name, Arity),
        Arity > 0,
        \+ memberchk(Name, [:, :-, ?-, -->, =>, '|', '[|]']),
        atom(Name)
    ;   atom(Goal)
    ).

%   The directives ~@, ~p and ~W can call goals, so the format has to be written out.
safe_format(Output, Format) :-
    ( subsumes_term(atom(_), Output) ; subsumes_term(string(_), Output) ),
    atom(Format),
    atom_chars(Format, Chars),
    plain_format(Chars).

plain_format([]).
plain_format([Char|Chars]) :-
    (   Char == ~
    ->  plain_directive(Chars)
    ;   plain_format(Chars)
    ).

plain_directive([Char|Chars]) :-
    (   sub_atom('0123456789', _, 1, _, Char)
    ->  plain_directive(Chars)
    ;   sub_atom('wasqdDfegn~', _, 1, _, Char),
        plain_format(Chars)
    ).

/*  Reasons as sentences, short however much there is to say. */
:- module(wording, [reasons/2, distinct_reasons/2, capped/3, brief/2]).

:- use_module(library(lists), [append/2, append/3, list_to_set/2, member/2]).

:- meta_predicate reasons(1, -).

most_items(20).
most_characters(1000).

%   reasons(:Rule, -Sentences): word every reason that Rule gives.
reasons(Module:Rule, Sentences) :-
    findall(Some, ( call(Module:Rule, Reason), sentences(Reason, Module, Some) ), Lists),
    append(Lists, Sentences).

distinct_reasons(Lists, Sentences) :-
    append(Lists, All),
    list_to_set(All, Sentences).

sentences(say(Sentence), _, [Sentence]).
sentences(each(Format, Arguments, Goal), Module, Sentences) :-
    findall(Arguments, Module:Goal, Solutions),
    capped(Solutions, Shown, More),
    findall(Sentence, ( member(Some, Shown), sentence(Format, Some, Sentence) ), Worded),
    append(Worded, More, Sentences).
sentences(all(Format, Item, Goal), Module, [Sentence]) :-
    findall(Item, Module:Goal, Items),
    Items \== [],
    first_items(Items, Shown, Left),
    briefs(Shown, Briefs),
    atomic_list_concat(Briefs, ', ', Listed),
    (   Left =:= 0
    ->  List = Listed
    ;   format(atom(List), '~w and ~D more', [Listed, Left])
    ),
    format(atom(Sentence), Format, [List]).

sentence(Format, Arguments, Sentence) :-
    briefs(Arguments, Briefs),
    format(atom(Sentence), Format, Briefs).

%   capped(+Items, -Shown, -More): More is empty, or holds a sentence that counts the rest.
capped(Items, Shown, More) :-
    first_items(Items, Shown, Left),
    (   Left =:= 0
    ->  More = []
    ;   format(atom(Sentence), '... and ~D more like that.', [Left]),
        More = [Sentence]
    ).

first_items(Items, Shown, Left) :-
    list_to_set(Items, Distinct),
    length(Distinct, Count),
    most_items(Most),
    Taken is min(Count, Most),
    Left is Count - Taken,
    length(Shown, Taken),
    append(Shown, _, Distinct).

briefs(Terms, Briefs) :-
    findall(Brief, ( member(Term, Terms), brief(Term, Brief) ), Briefs).

%   brief(+Term, -Text): any term as an atom of bounded length.
brief(Term, Text) :-
    (   atom(Term)
    ->  Whole = Term
    ;   copy_term(Term, Copy),
        numbervars(Copy, 0, _),
        Options = [max_depth(24), numbervars(true), spacing(next_argument)],
        format(atom(Whole), '~W', [Copy, Options])
    ),
    most_characters(Most),
    (   sub_atom(Whole, 0, Most, After, Start), After > 0
    ->  atom_concat(Start, '...', Text)
    ;   Text = Whole
    ).

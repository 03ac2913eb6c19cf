/*  Run users' rules under limits. A fault throws broken(File, Line, Problem, Cure). */
:- module(rules, [use_rules/2, denials/3]).

:- use_module(library(lists), [append/2, append/3, member/2]).
:- use_module(vocabulary, [agent/2]).
:- use_module(wire, [send_encoded/1]).
:- use_module(wording, [brief/2, capped/3]).
:- autoload(compile, [compile_rules/2, discard_rules/1]).

:- dynamic compiled/3.                          % Folder, Hash of its files, Module

%   use_rules(+Folders, +Size): put these rules in force, with steps enough for Size facts.
use_rules(Folders, Size) :-
    findall(Module-File,
            ( member([Folder, Sources], Folders),
              folder_module(Folder, Sources, Module),
              member([File, _], Sources) ),
            Files),
    Steps is 5_000_000 + 1_000 * Size,
    b_setval(rules_in_force, Files-Steps).

folder_module(Folder, Sources, Module) :-
    variant_sha1(Sources, Hash),
    (   compiled(Folder, Hash, Module)
    ->  true
    ;   forall(retract(compiled(Folder, _, Stale)), discard_rules(Stale)),
        compile_rules(Sources, Module),
        assertz(compiled(Folder, Hash, Module))
    ).

%   denials(+Name, +Id, -Sentences): the reasons that deny_execute or deny_complete proves.
%   Each file is asked apart, so a cut in one silences no other.
denials(Name, Id, Sentences) :-
    b_getval(rules_in_force, Files-Steps),
    agent(Id, Agent),
    findall(Some,
            ( member(Module-File, Files),
              file_denials(Module:'$rule'(File, Name, Agent, Id), File, Steps, Some) ),
            Lists),
    append(Lists, Sentences).

file_denials(Rule, File, Steps, Sentences) :-
    catch(call_with_inference_limit(findall(Reason, call(Rule, Reason), Reasons), Steps, Outcome),
          Error,
          Outcome = threw(Error)),
    !,
    (   fault(Outcome, Problem, Cure)
    ->  nb_getval(running_line, Line),
        throw(broken(File, Line, Problem, Cure))
    ;   capped(Reasons, Shown, More),
        findall(Sentence, ( member(Each, Shown), sentence(Each, File, Sentence) ), Worded),
        append(Worded, More, Sentences)
    ).

fault(inference_limit_exceeded, 'did not finish', 'Look for endless recursion.').
fault(threw(Error), 'ran out of memory', 'Look for endless recursion or a huge value.') :-
    out_of_memory(Error).
fault(threw(Error), Problem, 'Correct the rule or remove it.') :-
    (   subsumes_term(error(_, _), Error)
    ->  Error = error(Formal, _)
    ;   Formal = Error
    ),
    brief(Formal, Text),
    atom_concat('threw ', Text, Problem).

out_of_memory(Error) :-
    subsumes_term(error(resource_error(_), _), Error).

sentence(Reason, File, Sentence) :-
    (   ( var(Reason) ; Reason == '' )
    ->  format(atom(Sentence), 'A rule in ~w refuses this.', [File])
    ;   brief(Reason, Sentence)
    ).

%   Called first by every rule, so that the caller knows whom to blame if this process hangs.
running(Line, Notice) :-
    nb_setval(running_line, Line),
    send_encoded(Notice).

%   A rule's catch/3. The real one would swallow a limit, and so turn a loop into consent.
guarded_catch(Goal, Catcher, Recovery) :-
    catch(Goal, Error, true),
    (   var(Error)
    ->  true
    ;   Error \== inference_limit_exceeded,
        \+ out_of_memory(Error),
        Error = Catcher
    ->  call(Recovery)
    ;   throw(Error)
    ).

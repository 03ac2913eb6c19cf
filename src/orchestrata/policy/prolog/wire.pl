/*  JSON lines, made only of arrays, strings and integers.

    That subset is also a Prolog list, so the built-in reader parses it, many times faster than
    library(http/json) and with nothing to load. What it reads is never called or consulted.
*/
:- module(wire, [open_wire/0, receive/1, send/1, encoded/2, send_encoded/1]).

:- use_module(library(lists), [member/2]).

%   Replies go to a stream of their own. Anything else that is written goes to stderr.
open_wire :-
    current_output(Output),
    set_stream(Output, alias(replies)),
    set_stream(replies, encoding(utf8)),
    set_stream(user_error, alias(user_output)),
    set_output(user_error),
    set_stream(user_input, encoding(utf8)),
    prompt(_, '').

%   Fails at the end of the input.
receive(Message) :-
    read_string(user_input, "\n", "", End, Line),
    End \== -1,
    term_string(Message, Line, [double_quotes(atom)]).

send(Message) :-
    encoded(Message, Line),
    send_encoded(Line).

%   The line is written by one call, so a limit that interrupts a rule cannot tear it.
send_encoded(Line) :-
    format(replies, '~w~n', [Line]),
    flush_output(replies).

encoded(Message, Line) :-
    with_output_to(string(Line), json(Message)).

json(List) :-
    is_list(List),
    !,
    write('['),
    (   List = [First|Rest]
    ->  json(First),
        forall(member(Item, Rest), ( write(','), json(Item) ))
    ;   true
    ),
    write(']').
json(Integer) :-
    integer(Integer),
    !,
    write(Integer).
json(Text) :-
    atom_codes(Text, Codes),
    write('"'),
    characters(Codes),
    write('"').

characters([]).
characters([Code|Codes]) :-
    (   ( Code < 0x20 ; Code == 0'" ; Code == 0'\\ )
    ->  Padded is 0x10000 + Code,
        format(atom(Hex), '~16r', [Padded]),
        sub_atom(Hex, 1, 4, 0, Digits),
        format('\\u~w', [Digits])
    ;   Code >= 0xD800, Code =< 0xDFFF
    ->  put_code(0xFFFD)
    ;   put_code(Code)
    ),
    characters(Codes).

"""How a coordinator and its workers talk, through a Redis that may lose or leak anything.

From the bottom up: `sealing` encrypts, `post` moves sealed text between inboxes, `link` makes that
reliable for one run, and `peer` adds calls, whose types are in `messages`. Before a run has a link,
`roster` says who is there and `queue` offers it, with the types in `letters`.
"""

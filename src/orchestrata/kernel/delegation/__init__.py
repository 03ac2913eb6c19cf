"""One agent hands work to another: a child task, judged and landed in its parent's work.

An `Order` goes to `spawn`, which queues the child for the governed run. `supervising` waits for its
verdict and lands it, and `output` is what the parent then hears. The tool `delegate` and a team
both take these steps.
"""

"""One agent hands work to another: a child task, judged and landed in its parent's workspace."""

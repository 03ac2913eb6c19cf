"""How a coordinator and its workers talk, through a Redis that may lose or leak anything."""

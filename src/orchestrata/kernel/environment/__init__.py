"""What a task's sandboxes hold and reach, and whether its checks can run there."""

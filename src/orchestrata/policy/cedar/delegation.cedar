// Layer 2: may this agent hand work to that one?

@layer("delegation")
@reason("A configured agent may delegate to a configured agent.")
permit (principal, action, resource)
when { principal has tools && resource has tools };

@layer("delegation")
@reason("A chain of delegation is at most 5 agents deep.")
forbid (principal, action, resource)
when { context.depth > 5 };

@layer("delegation")
@reason("A child can have only tools that both its parent and its own configuration have.")
forbid (principal, action, resource)
when { principal has tools && resource has tools }
unless { principal.tools.containsAll(context.tools) && resource.tools.containsAll(context.tools) };

// Layer 3: may the user at the start of the chain do this, in person or through an agent?

@layer("user")
@reason("A known user may do whatever no policy forbids.")
permit (principal, action, resource)
when { principal has role };

// An action is high-risk if some policy forbids it `unless { context.mfa }`.
@layer("user")
@reason("A high-risk action needs an admin, at a depth of 2 or less.")
forbid (principal, action, resource)
when { context has mfa && context.mfa }
unless { principal has role && principal.role == "admin" && context.depth <= 2 };

@layer("user")
@reason("Deleting all of a project's memory is high-risk.")
forbid (principal, action == Action::"memory.clear", resource)
unless { context.mfa };

@layer("user")
@reason("Replacing or removing the second factor is high-risk.")
forbid (principal, action in [Action::"totp.enrol", Action::"totp.remove"], resource)
when { principal has enrolled && principal.enrolled }
unless { context.mfa };

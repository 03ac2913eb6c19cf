// Layer 1: may this agent use this tool?

@layer("tool")
@reason("The daemon's tools need trust 3 or more, their namespace, and the production stage.")
permit (principal, action, resource)
when { principal has trust }
when {
    resource.contained ||
    (principal.trust >= 3 &&
     principal.namespace == resource.namespace &&
     principal.stage == "production")
};

@layer("tool")
@reason("The agent does not have the tool.")
forbid (principal, action, resource)
when { principal has tools && !principal.tools.contains(resource.name) };

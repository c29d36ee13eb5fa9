"""The routes of the HTTP API. Each declares its permission and audit action with `set_route_policy`."""

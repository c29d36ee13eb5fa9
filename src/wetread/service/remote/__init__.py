"""What the clients of other systems share: connection settings, errors, HTTP and multipart bodies."""

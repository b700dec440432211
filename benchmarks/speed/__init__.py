"""Every feature through every interface, against a bare encoder."""

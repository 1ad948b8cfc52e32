"""From a folder or an archive to a set of usable covers."""

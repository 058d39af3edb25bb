"""What any program needs: tasks and time, the disk, logs and optional packages."""

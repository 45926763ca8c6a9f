"""What a device needs to know of exploring sounds with no detector."""

"""Running circuits. No other layer imports a simulator or a device client."""

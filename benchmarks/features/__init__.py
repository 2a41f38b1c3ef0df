"""Every public feature through each interface, beside a peer or a floor."""

"""The default method, whose formulas are sums of scaled terms."""

"""Devices, hosts and caches: the only place that asks what the hardware is."""

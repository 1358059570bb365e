"""Probes, leakage, certificates and audits. Import the public names from `mbfpca`."""

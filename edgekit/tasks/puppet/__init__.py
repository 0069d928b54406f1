"""Puppet-CNNs, which generate their kernels on the device."""

"""Puppet-CNN: one small network generates every kernel."""

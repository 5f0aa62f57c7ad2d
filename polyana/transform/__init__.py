"""Schedules: `steps/` change a plan, `legality/` judges it, `codegen/` makes a program of it, and
`search/` finds one. Each imports only those before it. The modules here are what they all share.
"""

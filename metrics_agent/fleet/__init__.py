"""Exports of the warehouse as Parquet, and what other machines make of them."""

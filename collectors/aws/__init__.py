"""API latency, errors and S3 storage, from AWS CloudWatch."""

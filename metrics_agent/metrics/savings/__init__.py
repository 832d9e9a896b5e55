"""What the dollars bought, which changes would lower them, and whether a change worked."""

-- One row for each complete listing of the account.
CREATE TABLE stripe_snapshots (
    repo VARCHAR NOT NULL,
    collected_at TIMESTAMP NOT NULL,
    test_mode BOOLEAN NOT NULL,
    active BIGINT NOT NULL,
    past_due BIGINT NOT NULL,
    trialing BIGINT NOT NULL,
    ending BIGINT NOT NULL,
    unpriced BIGINT NOT NULL,  -- above 0, MRR is unknown and the snapshot has no rows in stripe_mrr
    mrr_rules VARCHAR NOT NULL  -- the settings that MRR was worked out with
);

-- A snapshot's MRR, in major units.
CREATE TABLE stripe_mrr (
    repo VARCHAR NOT NULL,
    collected_at TIMESTAMP NOT NULL,
    currency VARCHAR NOT NULL,
    mrr DECIMAL(28, 3) NOT NULL
);

-- The newest word on whether each subscription is cancelled.
CREATE TABLE stripe_subscriptions (
    repo VARCHAR NOT NULL,
    collected_at TIMESTAMP NOT NULL,
    id VARCHAR NOT NULL,
    test_mode BOOLEAN NOT NULL,
    cancelled_at TIMESTAMP,
    cancellation_reason VARCHAR
);

-- The queue between coordinators of releases and workers. Every data column is sealed. A backup has only release_orders.

-- One for each session, and for each tenure of a worker that has been dialled. A session's has no worker_id.
-- batch is the number of the last one that its owner has posted, and beats counts a session's renewals.
CREATE TABLE release_mailboxes (
  id        {KEY} PRIMARY KEY,
  tenant    {KEY} NOT NULL,
  worker_id {KEY} NOT NULL DEFAULT '',
  token     BIGINT NOT NULL DEFAULT 0,
  batch     BIGINT NOT NULL DEFAULT 0,
  beats     BIGINT NOT NULL DEFAULT 0
) {CLUSTERED};

-- id is the mailbox's.
CREATE TABLE release_sessions (
  id     {KEY} PRIMARY KEY,
  tenant {KEY} NOT NULL,
  state  TEXT NOT NULL
);

-- session and worker are mailboxes.
CREATE TABLE release_connections (
  id      {KEY} NOT NULL,
  tenant  {KEY} NOT NULL,
  session {KEY} NOT NULL,
  worker  {KEY} NOT NULL,
  PRIMARY KEY (id, tenant)
) {CLUSTERED};

CREATE INDEX release_connections_by_session ON release_connections (session);
CREATE INDEX release_connections_by_worker ON release_connections (worker);

CREATE TABLE release_frames (
  mailbox  {KEY} NOT NULL,
  position BIGINT NOT NULL,
  tenant   {KEY} NOT NULL,
  conn     {KEY} NOT NULL,
  kind     BIGINT NOT NULL,
  size     BIGINT NOT NULL,
  data     {BLOB} NOT NULL,
  PRIMARY KEY (mailbox, position)
);

-- id is TENANT/DIGEST.
CREATE TABLE release_blobs (
  id     {KEY} NOT NULL,
  part   BIGINT NOT NULL,
  tenant {KEY} NOT NULL,
  size   BIGINT NOT NULL,
  data   {BLOB} NOT NULL,
  PRIMARY KEY (id, part)
);

-- The blobs that a session or an order keeps.
CREATE TABLE release_needs (
  owner   {KEY} NOT NULL,
  blob_id {KEY} NOT NULL,
  tenant  {KEY} NOT NULL,
  PRIMARY KEY (owner, blob_id)
);

CREATE INDEX release_needs_by_blob ON release_needs (blob_id);

CREATE TABLE release_orders (
  id        {KEY} PRIMARY KEY,
  tenant    {KEY} NOT NULL,
  subject   {KEY} NOT NULL,
  target    {KEY} NOT NULL,
  worker_id {KEY} NOT NULL,
  kind      {KEY} NOT NULL,
  status    {KEY} NOT NULL,
  state     TEXT NOT NULL
);

CREATE INDEX release_orders_by_subject ON release_orders (tenant, subject, target);
CREATE INDEX release_orders_by_worker ON release_orders (worker_id, status);

-- An order's body, or its report once it has ended.
CREATE TABLE release_order_data (
  id     {KEY} PRIMARY KEY,
  tenant {KEY} NOT NULL,
  size   BIGINT NOT NULL,
  data   {BLOB} NOT NULL
);

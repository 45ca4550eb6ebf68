"""The filter where mail flows: a pipe, a spamd server and an IMAP client."""

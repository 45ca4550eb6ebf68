"""The worked examples' mailbox and tables, installed as `spamfilter.corpora`."""

"""Policy and claim tables: earns exposure, attaches claims, and reconciles both."""

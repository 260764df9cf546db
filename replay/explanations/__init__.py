"""Why a claim, a case or an event stands as it does."""

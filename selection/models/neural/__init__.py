"""The tuner, training loop and fitted model that the recurrent and keras families share."""

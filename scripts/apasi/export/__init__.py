"""A finished result outside the workflow: as a merged model, as a data set, or asked directly."""

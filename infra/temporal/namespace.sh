#!/bin/sh
# Makes $TEMPORAL_NAMESPACE and its search attributes unless they exist, and ends once the server serves it. Safe to repeat.
set -u

for _ in $(seq 60); do
  # Not `namespace describe`: that answers some seconds before the server's other calls know the name.
  temporal workflow count --namespace "$TEMPORAL_NAMESPACE" &&
    temporal operator search-attribute create --namespace "$TEMPORAL_NAMESPACE" \
      --name MeanwhileStatus --type Keyword --name MeanwhileModel --type Keyword --name MeanwhilePrompt --type Text &&
    exit 0
  temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 168h || sleep 2
done
echo "Temporal does not serve the namespace $TEMPORAL_NAMESPACE." >&2
exit 1

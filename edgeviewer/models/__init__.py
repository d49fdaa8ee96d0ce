"""From a model file to detections: its spec, pre-processing and decoders."""

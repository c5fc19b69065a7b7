- id: opcheck
  name: opcheck
  description: Check export code and models against the devices that must run them
  entry: opcheck check
  language: python
  files: (?i)\.(py|ipynb|onnx|tflite)$
  require_serial: true

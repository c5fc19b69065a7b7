"""Reads Caffe's .prototxt and .caffemodel."""

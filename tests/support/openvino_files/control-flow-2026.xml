<?xml version="1.0"?>
<net name="onnx_Frontend_IR" version="11">
	<layers>
		<layer id="0" name="x" type="Parameter" version="opset1">
			<data shape="?,4" element_type="f32" />
			<output>
				<port id="0" precision="FP32" names="x">
					<dim>-1</dim>
					<dim>4</dim>
				</port>
			</output>
		</layer>
		<layer id="1" name="flag" type="Parameter" version="opset1">
			<data shape="" element_type="boolean" />
			<output>
				<port id="0" precision="BOOL" names="flag" />
			</output>
		</layer>
		<layer id="2" name="n" type="Const" version="opset1">
			<data element_type="i64" shape="" offset="0" size="8" />
			<output>
				<port id="0" precision="I64" names="n" />
			</output>
		</layer>
		<layer id="3" name="go" type="Const" version="opset1">
			<data element_type="boolean" shape="" offset="8" size="1" />
			<output>
				<port id="0" precision="BOOL" names="go" />
			</output>
		</layer>
		<layer id="4" name="chosen" type="If" version="opset8">
			<else_port_map>
				<input external_port_id="2" internal_layer_id="0" />
				<output external_port_id="3" internal_layer_id="2" />
			</else_port_map>
			<then_port_map>
				<input external_port_id="1" internal_layer_id="0" />
				<output external_port_id="3" internal_layer_id="2" />
			</then_port_map>
			<input>
				<port id="0" precision="BOOL" />
				<port id="1" precision="FP32">
					<dim>-1</dim>
					<dim>4</dim>
				</port>
				<port id="2" precision="FP32">
					<dim>-1</dim>
					<dim>4</dim>
				</port>
			</input>
			<output>
				<port id="3" precision="FP32" names="chosen">
					<dim>-1</dim>
					<dim>4</dim>
				</port>
			</output>
			<then_body>
				<layers>
					<layer id="0" name="x_1" type="Parameter" version="opset1">
						<data shape="?,4" element_type="f32" />
						<output>
							<port id="0" precision="FP32" names="x_1">
								<dim>-1</dim>
								<dim>4</dim>
							</port>
						</output>
					</layer>
					<layer id="1" name="a" type="Sin" version="opset1">
						<input>
							<port id="0" precision="FP32">
								<dim>-1</dim>
								<dim>4</dim>
							</port>
						</input>
						<output>
							<port id="1" precision="FP32" names="a">
								<dim>-1</dim>
								<dim>4</dim>
							</port>
						</output>
					</layer>
					<layer id="2" name="a/sink_port_0" type="Result" version="opset1" output_names="a">
						<input>
							<port id="0" precision="FP32">
								<dim>-1</dim>
								<dim>4</dim>
							</port>
						</input>
					</layer>
				</layers>
				<edges>
					<edge from-layer="0" from-port="0" to-layer="1" to-port="0" />
					<edge from-layer="1" from-port="1" to-layer="2" to-port="0" />
				</edges>
				<rt_info />
			</then_body>
			<else_body>
				<layers>
					<layer id="0" name="x_2" type="Parameter" version="opset1">
						<data shape="?,4" element_type="f32" />
						<output>
							<port id="0" precision="FP32" names="x_2">
								<dim>-1</dim>
								<dim>4</dim>
							</port>
						</output>
					</layer>
					<layer id="1" name="b" type="ReLU" version="opset1">
						<input>
							<port id="0" precision="FP32">
								<dim>-1</dim>
								<dim>4</dim>
							</port>
						</input>
						<output>
							<port id="1" precision="FP32" names="b">
								<dim>-1</dim>
								<dim>4</dim>
							</port>
						</output>
					</layer>
					<layer id="2" name="b/sink_port_0" type="Result" version="opset1" output_names="b">
						<input>
							<port id="0" precision="FP32">
								<dim>-1</dim>
								<dim>4</dim>
							</port>
						</input>
					</layer>
				</layers>
				<edges>
					<edge from-layer="0" from-port="0" to-layer="1" to-port="0" />
					<edge from-layer="1" from-port="1" to-layer="2" to-port="0" />
				</edges>
				<rt_info />
			</else_body>
		</layer>
		<layer id="5" name="y" type="Loop" version="opset5">
			<port_map>
				<input external_port_id="2" internal_layer_id="1" />
				<output external_port_id="3" internal_layer_id="5" />
				<input external_port_id="-1" internal_layer_id="0" purpose="current_iteration" />
				<output external_port_id="-1" internal_layer_id="4" purpose="execution_condition" />
			</port_map>
			<back_edges>
				<edge from-layer="5" to-layer="1" />
			</back_edges>
			<input>
				<port id="0" precision="I64" />
				<port id="1" precision="BOOL" />
				<port id="2" precision="FP32">
					<dim>-1</dim>
					<dim>4</dim>
				</port>
			</input>
			<output>
				<port id="3" precision="FP32" names="y">
					<dim>-1</dim>
					<dim>4</dim>
				</port>
			</output>
			<body>
				<layers>
					<layer id="0" name="i" type="Parameter" version="opset1">
						<data shape="" element_type="i64" />
						<output>
							<port id="0" precision="I64" names="i" />
						</output>
					</layer>
					<layer id="1" name="s" type="Parameter" version="opset1">
						<data shape="?,4" element_type="f32" />
						<output>
							<port id="0" precision="FP32" names="s">
								<dim>-1</dim>
								<dim>4</dim>
							</port>
						</output>
					</layer>
					<layer id="2" name="u" type="Tanh" version="opset1">
						<input>
							<port id="0" precision="FP32">
								<dim>-1</dim>
								<dim>4</dim>
							</port>
						</input>
						<output>
							<port id="1" precision="FP32" names="u">
								<dim>-1</dim>
								<dim>4</dim>
							</port>
						</output>
					</layer>
					<layer id="3" name="Constant_3056" type="Const" version="opset1">
						<data element_type="boolean" shape="1" offset="8" size="1" />
						<output>
							<port id="0" precision="BOOL">
								<dim>1</dim>
							</port>
						</output>
					</layer>
					<layer id="4" name="Result_3058" type="Result" version="opset1">
						<input>
							<port id="0" precision="BOOL">
								<dim>1</dim>
							</port>
						</input>
					</layer>
					<layer id="5" name="Result_3059" type="Result" version="opset1" output_names="u">
						<input>
							<port id="0" precision="FP32">
								<dim>-1</dim>
								<dim>4</dim>
							</port>
						</input>
					</layer>
				</layers>
				<edges>
					<edge from-layer="1" from-port="0" to-layer="2" to-port="0" />
					<edge from-layer="2" from-port="1" to-layer="5" to-port="0" />
					<edge from-layer="3" from-port="0" to-layer="4" to-port="0" />
				</edges>
				<rt_info />
			</body>
		</layer>
		<layer id="6" name="where" type="NonZero" version="opset3">
			<data output_type="i64" />
			<input>
				<port id="0" precision="FP32">
					<dim>-1</dim>
					<dim>4</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="I64" names="where">
					<dim>2</dim>
					<dim>-1</dim>
				</port>
			</output>
		</layer>
		<layer id="7" name="y/sink_port_0" type="Result" version="opset1" output_names="y">
			<input>
				<port id="0" precision="FP32">
					<dim>-1</dim>
					<dim>4</dim>
				</port>
			</input>
		</layer>
		<layer id="8" name="where/sink_port_0" type="Result" version="opset1" output_names="where">
			<input>
				<port id="0" precision="I64">
					<dim>2</dim>
					<dim>-1</dim>
				</port>
			</input>
		</layer>
	</layers>
	<edges>
		<edge from-layer="0" from-port="0" to-layer="4" to-port="1" />
		<edge from-layer="0" from-port="0" to-layer="4" to-port="2" />
		<edge from-layer="1" from-port="0" to-layer="4" to-port="0" />
		<edge from-layer="2" from-port="0" to-layer="5" to-port="0" />
		<edge from-layer="3" from-port="0" to-layer="5" to-port="1" />
		<edge from-layer="4" from-port="3" to-layer="5" to-port="2" />
		<edge from-layer="5" from-port="3" to-layer="6" to-port="0" />
		<edge from-layer="5" from-port="3" to-layer="7" to-port="0" />
		<edge from-layer="6" from-port="1" to-layer="8" to-port="0" />
	</edges>
	<rt_info>
		<info name="OpenVINO Runtime" value="2026.5.1-23908-ab249a03430-releases/2026/5.1" />
		<Runtime_version value="2026.5.1-23908-ab249a03430-releases/2026/5.1" />
		<conversion_parameters>
			<input_model value="DIR/control.onnx" />
			<is_python_object value="False" />
		</conversion_parameters>
	</rt_info>
</net>

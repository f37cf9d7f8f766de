from asyncgraph._protos import meta_graph_pb2 as _meta_graph_pb2
from asyncgraph._protos import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class OptionalInt(_message.Message):
    __slots__ = ("value",)
    VALUE_FIELD_NUMBER: _ClassVar[int]
    value: int
    def __init__(self, value: _Optional[int] = ...) -> None: ...

class ModelSpec(_message.Message):
    __slots__ = ("name", "version", "version_label", "signature_name")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    VERSION_LABEL_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: OptionalInt
    version_label: str
    signature_name: str
    def __init__(self, name: _Optional[str] = ..., version: _Optional[_Union[OptionalInt, _Mapping]] = ..., version_label: _Optional[str] = ..., signature_name: _Optional[str] = ...) -> None: ...

class PredictRequest(_message.Message):
    __slots__ = ("model_spec", "inputs", "output_filter")
    class InputsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.TensorProto
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.TensorProto, _Mapping]] = ...) -> None: ...
    MODEL_SPEC_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FILTER_FIELD_NUMBER: _ClassVar[int]
    model_spec: ModelSpec
    inputs: _containers.MessageMap[str, _tensor_pb2.TensorProto]
    output_filter: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, model_spec: _Optional[_Union[ModelSpec, _Mapping]] = ..., inputs: _Optional[_Mapping[str, _tensor_pb2.TensorProto]] = ..., output_filter: _Optional[_Iterable[str]] = ...) -> None: ...

class PredictResponse(_message.Message):
    __slots__ = ("outputs", "model_spec")
    class OutputsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.TensorProto
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.TensorProto, _Mapping]] = ...) -> None: ...
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    MODEL_SPEC_FIELD_NUMBER: _ClassVar[int]
    outputs: _containers.MessageMap[str, _tensor_pb2.TensorProto]
    model_spec: ModelSpec
    def __init__(self, outputs: _Optional[_Mapping[str, _tensor_pb2.TensorProto]] = ..., model_spec: _Optional[_Union[ModelSpec, _Mapping]] = ...) -> None: ...

class ExamplesRequest(_message.Message):
    __slots__ = ("model_spec", "input")
    class Examples(_message.Message):
        __slots__ = ("examples", "context")
        EXAMPLES_FIELD_NUMBER: _ClassVar[int]
        CONTEXT_FIELD_NUMBER: _ClassVar[int]
        examples: _containers.RepeatedScalarFieldContainer[bytes]
        context: bytes
        def __init__(self, examples: _Optional[_Iterable[bytes]] = ..., context: _Optional[bytes] = ...) -> None: ...
    class Input(_message.Message):
        __slots__ = ("example_list", "example_list_with_context")
        EXAMPLE_LIST_FIELD_NUMBER: _ClassVar[int]
        EXAMPLE_LIST_WITH_CONTEXT_FIELD_NUMBER: _ClassVar[int]
        example_list: ExamplesRequest.Examples
        example_list_with_context: ExamplesRequest.Examples
        def __init__(self, example_list: _Optional[_Union[ExamplesRequest.Examples, _Mapping]] = ..., example_list_with_context: _Optional[_Union[ExamplesRequest.Examples, _Mapping]] = ...) -> None: ...
    MODEL_SPEC_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    model_spec: ModelSpec
    input: ExamplesRequest.Input
    def __init__(self, model_spec: _Optional[_Union[ModelSpec, _Mapping]] = ..., input: _Optional[_Union[ExamplesRequest.Input, _Mapping]] = ...) -> None: ...

class ClassificationResponse(_message.Message):
    __slots__ = ("result", "model_spec")
    class Class(_message.Message):
        __slots__ = ("label", "score")
        LABEL_FIELD_NUMBER: _ClassVar[int]
        SCORE_FIELD_NUMBER: _ClassVar[int]
        label: bytes
        score: float
        def __init__(self, label: _Optional[bytes] = ..., score: _Optional[float] = ...) -> None: ...
    class Classes(_message.Message):
        __slots__ = ("classes",)
        CLASSES_FIELD_NUMBER: _ClassVar[int]
        classes: _containers.RepeatedCompositeFieldContainer[ClassificationResponse.Class]
        def __init__(self, classes: _Optional[_Iterable[_Union[ClassificationResponse.Class, _Mapping]]] = ...) -> None: ...
    class Result(_message.Message):
        __slots__ = ("classifications",)
        CLASSIFICATIONS_FIELD_NUMBER: _ClassVar[int]
        classifications: _containers.RepeatedCompositeFieldContainer[ClassificationResponse.Classes]
        def __init__(self, classifications: _Optional[_Iterable[_Union[ClassificationResponse.Classes, _Mapping]]] = ...) -> None: ...
    RESULT_FIELD_NUMBER: _ClassVar[int]
    MODEL_SPEC_FIELD_NUMBER: _ClassVar[int]
    result: ClassificationResponse.Result
    model_spec: ModelSpec
    def __init__(self, result: _Optional[_Union[ClassificationResponse.Result, _Mapping]] = ..., model_spec: _Optional[_Union[ModelSpec, _Mapping]] = ...) -> None: ...

class RegressionResponse(_message.Message):
    __slots__ = ("result", "model_spec")
    class Regression(_message.Message):
        __slots__ = ("value",)
        VALUE_FIELD_NUMBER: _ClassVar[int]
        value: float
        def __init__(self, value: _Optional[float] = ...) -> None: ...
    class Result(_message.Message):
        __slots__ = ("regressions",)
        REGRESSIONS_FIELD_NUMBER: _ClassVar[int]
        regressions: _containers.RepeatedCompositeFieldContainer[RegressionResponse.Regression]
        def __init__(self, regressions: _Optional[_Iterable[_Union[RegressionResponse.Regression, _Mapping]]] = ...) -> None: ...
    RESULT_FIELD_NUMBER: _ClassVar[int]
    MODEL_SPEC_FIELD_NUMBER: _ClassVar[int]
    result: RegressionResponse.Result
    model_spec: ModelSpec
    def __init__(self, result: _Optional[_Union[RegressionResponse.Result, _Mapping]] = ..., model_spec: _Optional[_Union[ModelSpec, _Mapping]] = ...) -> None: ...

class MultiInferenceRequest(_message.Message):
    __slots__ = ("tasks", "input")
    class Task(_message.Message):
        __slots__ = ("model_spec", "method_name")
        MODEL_SPEC_FIELD_NUMBER: _ClassVar[int]
        METHOD_NAME_FIELD_NUMBER: _ClassVar[int]
        model_spec: ModelSpec
        method_name: str
        def __init__(self, model_spec: _Optional[_Union[ModelSpec, _Mapping]] = ..., method_name: _Optional[str] = ...) -> None: ...
    TASKS_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    tasks: _containers.RepeatedCompositeFieldContainer[MultiInferenceRequest.Task]
    input: ExamplesRequest.Input
    def __init__(self, tasks: _Optional[_Iterable[_Union[MultiInferenceRequest.Task, _Mapping]]] = ..., input: _Optional[_Union[ExamplesRequest.Input, _Mapping]] = ...) -> None: ...

class MultiInferenceResponse(_message.Message):
    __slots__ = ("results",)
    class Result(_message.Message):
        __slots__ = ("model_spec", "classification_result", "regression_result")
        MODEL_SPEC_FIELD_NUMBER: _ClassVar[int]
        CLASSIFICATION_RESULT_FIELD_NUMBER: _ClassVar[int]
        REGRESSION_RESULT_FIELD_NUMBER: _ClassVar[int]
        model_spec: ModelSpec
        classification_result: ClassificationResponse.Result
        regression_result: RegressionResponse.Result
        def __init__(self, model_spec: _Optional[_Union[ModelSpec, _Mapping]] = ..., classification_result: _Optional[_Union[ClassificationResponse.Result, _Mapping]] = ..., regression_result: _Optional[_Union[RegressionResponse.Result, _Mapping]] = ...) -> None: ...
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[MultiInferenceResponse.Result]
    def __init__(self, results: _Optional[_Iterable[_Union[MultiInferenceResponse.Result, _Mapping]]] = ...) -> None: ...

class ModelRequest(_message.Message):
    __slots__ = ("model_spec", "metadata_field")
    MODEL_SPEC_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_FIELD_NUMBER: _ClassVar[int]
    model_spec: ModelSpec
    metadata_field: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, model_spec: _Optional[_Union[ModelSpec, _Mapping]] = ..., metadata_field: _Optional[_Iterable[str]] = ...) -> None: ...

class SignatureDefMap(_message.Message):
    __slots__ = ("signature_def",)
    class SignatureDefEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _meta_graph_pb2.SignatureDef
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_meta_graph_pb2.SignatureDef, _Mapping]] = ...) -> None: ...
    SIGNATURE_DEF_FIELD_NUMBER: _ClassVar[int]
    signature_def: _containers.MessageMap[str, _meta_graph_pb2.SignatureDef]
    def __init__(self, signature_def: _Optional[_Mapping[str, _meta_graph_pb2.SignatureDef]] = ...) -> None: ...

class GetModelMetadataResponse(_message.Message):
    __slots__ = ("model_spec", "metadata")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _meta_graph_pb2.PackedMessage
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_meta_graph_pb2.PackedMessage, _Mapping]] = ...) -> None: ...
    MODEL_SPEC_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    model_spec: ModelSpec
    metadata: _containers.MessageMap[str, _meta_graph_pb2.PackedMessage]
    def __init__(self, model_spec: _Optional[_Union[ModelSpec, _Mapping]] = ..., metadata: _Optional[_Mapping[str, _meta_graph_pb2.PackedMessage]] = ...) -> None: ...

class GetModelStatusResponse(_message.Message):
    __slots__ = ("model_version_status",)
    class Status(_message.Message):
        __slots__ = ("error_code", "error_message")
        ERROR_CODE_FIELD_NUMBER: _ClassVar[int]
        ERROR_MESSAGE_FIELD_NUMBER: _ClassVar[int]
        error_code: int
        error_message: str
        def __init__(self, error_code: _Optional[int] = ..., error_message: _Optional[str] = ...) -> None: ...
    class Version(_message.Message):
        __slots__ = ("version", "state", "status")
        VERSION_FIELD_NUMBER: _ClassVar[int]
        STATE_FIELD_NUMBER: _ClassVar[int]
        STATUS_FIELD_NUMBER: _ClassVar[int]
        version: int
        state: int
        status: GetModelStatusResponse.Status
        def __init__(self, version: _Optional[int] = ..., state: _Optional[int] = ..., status: _Optional[_Union[GetModelStatusResponse.Status, _Mapping]] = ...) -> None: ...
    MODEL_VERSION_STATUS_FIELD_NUMBER: _ClassVar[int]
    model_version_status: _containers.RepeatedCompositeFieldContainer[GetModelStatusResponse.Version]
    def __init__(self, model_version_status: _Optional[_Iterable[_Union[GetModelStatusResponse.Version, _Mapping]]] = ...) -> None: ...

class PredictionLog(_message.Message):
    __slots__ = ("classify_log", "regress_log", "multi_inference_log", "predict_log")
    class Logged(_message.Message):
        __slots__ = ("request",)
        REQUEST_FIELD_NUMBER: _ClassVar[int]
        request: bytes
        def __init__(self, request: _Optional[bytes] = ...) -> None: ...
    CLASSIFY_LOG_FIELD_NUMBER: _ClassVar[int]
    REGRESS_LOG_FIELD_NUMBER: _ClassVar[int]
    MULTI_INFERENCE_LOG_FIELD_NUMBER: _ClassVar[int]
    PREDICT_LOG_FIELD_NUMBER: _ClassVar[int]
    classify_log: PredictionLog.Logged
    regress_log: PredictionLog.Logged
    multi_inference_log: PredictionLog.Logged
    predict_log: PredictionLog.Logged
    def __init__(self, classify_log: _Optional[_Union[PredictionLog.Logged, _Mapping]] = ..., regress_log: _Optional[_Union[PredictionLog.Logged, _Mapping]] = ..., multi_inference_log: _Optional[_Union[PredictionLog.Logged, _Mapping]] = ..., predict_log: _Optional[_Union[PredictionLog.Logged, _Mapping]] = ...) -> None: ...

class ModelServerConfig(_message.Message):
    __slots__ = ("model_config_list",)
    class VersionPolicy(_message.Message):
        __slots__ = ("latest", "all", "specific")
        class Latest(_message.Message):
            __slots__ = ("num_versions",)
            NUM_VERSIONS_FIELD_NUMBER: _ClassVar[int]
            num_versions: int
            def __init__(self, num_versions: _Optional[int] = ...) -> None: ...
        class All(_message.Message):
            __slots__ = ()
            def __init__(self) -> None: ...
        class Specific(_message.Message):
            __slots__ = ("versions",)
            VERSIONS_FIELD_NUMBER: _ClassVar[int]
            versions: _containers.RepeatedScalarFieldContainer[int]
            def __init__(self, versions: _Optional[_Iterable[int]] = ...) -> None: ...
        LATEST_FIELD_NUMBER: _ClassVar[int]
        ALL_FIELD_NUMBER: _ClassVar[int]
        SPECIFIC_FIELD_NUMBER: _ClassVar[int]
        latest: ModelServerConfig.VersionPolicy.Latest
        all: ModelServerConfig.VersionPolicy.All
        specific: ModelServerConfig.VersionPolicy.Specific
        def __init__(self, latest: _Optional[_Union[ModelServerConfig.VersionPolicy.Latest, _Mapping]] = ..., all: _Optional[_Union[ModelServerConfig.VersionPolicy.All, _Mapping]] = ..., specific: _Optional[_Union[ModelServerConfig.VersionPolicy.Specific, _Mapping]] = ...) -> None: ...
    class Model(_message.Message):
        __slots__ = ("name", "base_path", "model_type", "model_platform", "logging_config", "model_version_policy", "version_labels")
        class Type(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
            __slots__ = ()
            MODEL_TYPE_UNSPECIFIED: _ClassVar[ModelServerConfig.Model.Type]
            TENSORFLOW: _ClassVar[ModelServerConfig.Model.Type]
            OTHER: _ClassVar[ModelServerConfig.Model.Type]
        MODEL_TYPE_UNSPECIFIED: ModelServerConfig.Model.Type
        TENSORFLOW: ModelServerConfig.Model.Type
        OTHER: ModelServerConfig.Model.Type
        class Logging(_message.Message):
            __slots__ = ("log_collector_config", "sampling_config")
            class Collector(_message.Message):
                __slots__ = ("type", "filename_prefix")
                TYPE_FIELD_NUMBER: _ClassVar[int]
                FILENAME_PREFIX_FIELD_NUMBER: _ClassVar[int]
                type: str
                filename_prefix: str
                def __init__(self, type: _Optional[str] = ..., filename_prefix: _Optional[str] = ...) -> None: ...
            class Sampling(_message.Message):
                __slots__ = ("sampling_rate", "attributes", "per_task_sampling_configs")
                class Task(_message.Message):
                    __slots__ = ("dc", "task_index", "sampling_rate")
                    DC_FIELD_NUMBER: _ClassVar[int]
                    TASK_INDEX_FIELD_NUMBER: _ClassVar[int]
                    SAMPLING_RATE_FIELD_NUMBER: _ClassVar[int]
                    dc: str
                    task_index: int
                    sampling_rate: float
                    def __init__(self, dc: _Optional[str] = ..., task_index: _Optional[int] = ..., sampling_rate: _Optional[float] = ...) -> None: ...
                SAMPLING_RATE_FIELD_NUMBER: _ClassVar[int]
                ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
                PER_TASK_SAMPLING_CONFIGS_FIELD_NUMBER: _ClassVar[int]
                sampling_rate: float
                attributes: int
                per_task_sampling_configs: _containers.RepeatedCompositeFieldContainer[ModelServerConfig.Model.Logging.Sampling.Task]
                def __init__(self, sampling_rate: _Optional[float] = ..., attributes: _Optional[int] = ..., per_task_sampling_configs: _Optional[_Iterable[_Union[ModelServerConfig.Model.Logging.Sampling.Task, _Mapping]]] = ...) -> None: ...
            LOG_COLLECTOR_CONFIG_FIELD_NUMBER: _ClassVar[int]
            SAMPLING_CONFIG_FIELD_NUMBER: _ClassVar[int]
            log_collector_config: ModelServerConfig.Model.Logging.Collector
            sampling_config: ModelServerConfig.Model.Logging.Sampling
            def __init__(self, log_collector_config: _Optional[_Union[ModelServerConfig.Model.Logging.Collector, _Mapping]] = ..., sampling_config: _Optional[_Union[ModelServerConfig.Model.Logging.Sampling, _Mapping]] = ...) -> None: ...
        class VersionLabelsEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: int
            def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
        NAME_FIELD_NUMBER: _ClassVar[int]
        BASE_PATH_FIELD_NUMBER: _ClassVar[int]
        MODEL_TYPE_FIELD_NUMBER: _ClassVar[int]
        MODEL_PLATFORM_FIELD_NUMBER: _ClassVar[int]
        LOGGING_CONFIG_FIELD_NUMBER: _ClassVar[int]
        MODEL_VERSION_POLICY_FIELD_NUMBER: _ClassVar[int]
        VERSION_LABELS_FIELD_NUMBER: _ClassVar[int]
        name: str
        base_path: str
        model_type: ModelServerConfig.Model.Type
        model_platform: str
        logging_config: ModelServerConfig.Model.Logging
        model_version_policy: ModelServerConfig.VersionPolicy
        version_labels: _containers.ScalarMap[str, int]
        def __init__(self, name: _Optional[str] = ..., base_path: _Optional[str] = ..., model_type: _Optional[_Union[ModelServerConfig.Model.Type, str]] = ..., model_platform: _Optional[str] = ..., logging_config: _Optional[_Union[ModelServerConfig.Model.Logging, _Mapping]] = ..., model_version_policy: _Optional[_Union[ModelServerConfig.VersionPolicy, _Mapping]] = ..., version_labels: _Optional[_Mapping[str, int]] = ...) -> None: ...
    class Models(_message.Message):
        __slots__ = ("config",)
        CONFIG_FIELD_NUMBER: _ClassVar[int]
        config: _containers.RepeatedCompositeFieldContainer[ModelServerConfig.Model]
        def __init__(self, config: _Optional[_Iterable[_Union[ModelServerConfig.Model, _Mapping]]] = ...) -> None: ...
    MODEL_CONFIG_LIST_FIELD_NUMBER: _ClassVar[int]
    model_config_list: ModelServerConfig.Models
    def __init__(self, model_config_list: _Optional[_Union[ModelServerConfig.Models, _Mapping]] = ...) -> None: ...

class ReloadConfigRequest(_message.Message):
    __slots__ = ("config",)
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    config: ModelServerConfig
    def __init__(self, config: _Optional[_Union[ModelServerConfig, _Mapping]] = ...) -> None: ...

class SSLConfig(_message.Message):
    __slots__ = ("server_key", "server_cert", "custom_ca", "client_verify")
    SERVER_KEY_FIELD_NUMBER: _ClassVar[int]
    SERVER_CERT_FIELD_NUMBER: _ClassVar[int]
    CUSTOM_CA_FIELD_NUMBER: _ClassVar[int]
    CLIENT_VERIFY_FIELD_NUMBER: _ClassVar[int]
    server_key: str
    server_cert: str
    custom_ca: str
    client_verify: bool
    def __init__(self, server_key: _Optional[str] = ..., server_cert: _Optional[str] = ..., custom_ca: _Optional[str] = ..., client_verify: bool = ...) -> None: ...

class MonitoringConfig(_message.Message):
    __slots__ = ("prometheus_config",)
    class Prometheus(_message.Message):
        __slots__ = ("enable", "path")
        ENABLE_FIELD_NUMBER: _ClassVar[int]
        PATH_FIELD_NUMBER: _ClassVar[int]
        enable: bool
        path: str
        def __init__(self, enable: bool = ..., path: _Optional[str] = ...) -> None: ...
    PROMETHEUS_CONFIG_FIELD_NUMBER: _ClassVar[int]
    prometheus_config: MonitoringConfig.Prometheus
    def __init__(self, prometheus_config: _Optional[_Union[MonitoringConfig.Prometheus, _Mapping]] = ...) -> None: ...

class SessionConfig(_message.Message):
    __slots__ = ("intra_op_parallelism_threads", "inter_op_parallelism_threads")
    INTRA_OP_PARALLELISM_THREADS_FIELD_NUMBER: _ClassVar[int]
    INTER_OP_PARALLELISM_THREADS_FIELD_NUMBER: _ClassVar[int]
    intra_op_parallelism_threads: int
    inter_op_parallelism_threads: int
    def __init__(self, intra_op_parallelism_threads: _Optional[int] = ..., inter_op_parallelism_threads: _Optional[int] = ...) -> None: ...

class BatchingParameters(_message.Message):
    __slots__ = ("max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "num_batch_threads")
    MAX_BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    BATCH_TIMEOUT_MICROS_FIELD_NUMBER: _ClassVar[int]
    MAX_ENQUEUED_BATCHES_FIELD_NUMBER: _ClassVar[int]
    NUM_BATCH_THREADS_FIELD_NUMBER: _ClassVar[int]
    max_batch_size: OptionalInt
    batch_timeout_micros: OptionalInt
    max_enqueued_batches: OptionalInt
    num_batch_threads: OptionalInt
    def __init__(self, max_batch_size: _Optional[_Union[OptionalInt, _Mapping]] = ..., batch_timeout_micros: _Optional[_Union[OptionalInt, _Mapping]] = ..., max_enqueued_batches: _Optional[_Union[OptionalInt, _Mapping]] = ..., num_batch_threads: _Optional[_Union[OptionalInt, _Mapping]] = ...) -> None: ...

from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SavedObjectGraph(_message.Message):
    __slots__ = ("nodes", "concrete_functions")
    class Object(_message.Message):
        __slots__ = ("children",)
        CHILDREN_FIELD_NUMBER: _ClassVar[int]
        children: _containers.RepeatedCompositeFieldContainer[ObjectReference]
        def __init__(self, children: _Optional[_Iterable[_Union[ObjectReference, _Mapping]]] = ...) -> None: ...
    class ConcreteFunction(_message.Message):
        __slots__ = ("bound_inputs",)
        BOUND_INPUTS_FIELD_NUMBER: _ClassVar[int]
        bound_inputs: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, bound_inputs: _Optional[_Iterable[int]] = ...) -> None: ...
    class ConcreteFunctionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: SavedObjectGraph.ConcreteFunction
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[SavedObjectGraph.ConcreteFunction, _Mapping]] = ...) -> None: ...
    NODES_FIELD_NUMBER: _ClassVar[int]
    CONCRETE_FUNCTIONS_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedCompositeFieldContainer[SavedObjectGraph.Object]
    concrete_functions: _containers.MessageMap[str, SavedObjectGraph.ConcreteFunction]
    def __init__(self, nodes: _Optional[_Iterable[_Union[SavedObjectGraph.Object, _Mapping]]] = ..., concrete_functions: _Optional[_Mapping[str, SavedObjectGraph.ConcreteFunction]] = ...) -> None: ...

class TrackableObjectGraph(_message.Message):
    __slots__ = ("nodes",)
    class Attribute(_message.Message):
        __slots__ = ("name", "checkpoint_key")
        NAME_FIELD_NUMBER: _ClassVar[int]
        CHECKPOINT_KEY_FIELD_NUMBER: _ClassVar[int]
        name: str
        checkpoint_key: str
        def __init__(self, name: _Optional[str] = ..., checkpoint_key: _Optional[str] = ...) -> None: ...
    class Object(_message.Message):
        __slots__ = ("children", "attributes")
        CHILDREN_FIELD_NUMBER: _ClassVar[int]
        ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
        children: _containers.RepeatedCompositeFieldContainer[ObjectReference]
        attributes: _containers.RepeatedCompositeFieldContainer[TrackableObjectGraph.Attribute]
        def __init__(self, children: _Optional[_Iterable[_Union[ObjectReference, _Mapping]]] = ..., attributes: _Optional[_Iterable[_Union[TrackableObjectGraph.Attribute, _Mapping]]] = ...) -> None: ...
    NODES_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedCompositeFieldContainer[TrackableObjectGraph.Object]
    def __init__(self, nodes: _Optional[_Iterable[_Union[TrackableObjectGraph.Object, _Mapping]]] = ...) -> None: ...

class ObjectReference(_message.Message):
    __slots__ = ("node_id", "local_name")
    NODE_ID_FIELD_NUMBER: _ClassVar[int]
    LOCAL_NAME_FIELD_NUMBER: _ClassVar[int]
    node_id: int
    local_name: str
    def __init__(self, node_id: _Optional[int] = ..., local_name: _Optional[str] = ...) -> None: ...

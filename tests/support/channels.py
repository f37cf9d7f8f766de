"""Send and Recv between two parties, whose device names are only text in a key."""

import asyncgraph as ag

ALICE = "/job:j/replica:0/task:0/cpu:0"
BOB = "/job:j/replica:0/task:0/device:GPU:0"


def key(name, sender=ALICE, receiver=BOB):
    return ag.RendezvousKey(sender, 1, receiver, name)


def reply_key(name):
    return key(name, BOB, ALICE)


def recv(name, dtype="float32"):
    return ag.ops.recv(
        tensor_type=dtype,
        tensor_name=name,
        send_device=ALICE,
        send_device_incarnation=1,
        recv_device=BOB,
    )


def send(tensor, name, sender=BOB, receiver=ALICE):
    return ag.ops.send(
        tensor,
        tensor_name=name,
        send_device=sender,
        send_device_incarnation=1,
        recv_device=receiver,
    )

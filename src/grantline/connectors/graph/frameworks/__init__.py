"""One module for each framework, with what they share. Another framework is another module, and a line here."""

from grantline.connectors.graph.frameworks.bean_mappers import BeanMappers
from grantline.connectors.graph.frameworks.django_orm import DjangoOrm
from grantline.connectors.graph.frameworks.django_serializers import DjangoSerializers
from grantline.connectors.graph.frameworks.django_urls import DjangoUrls
from grantline.connectors.graph.frameworks.django_views import DjangoViews
from grantline.connectors.graph.frameworks.express import Express
from grantline.connectors.graph.frameworks.fastapi import FastApi
from grantline.connectors.graph.frameworks.flask import Flask
from grantline.connectors.graph.frameworks.jpa import Jpa
from grantline.connectors.graph.frameworks.jpa_objects import JpaObjects
from grantline.connectors.graph.frameworks.literal_sql import LiteralSql
from grantline.connectors.graph.frameworks.marshalling import Marshalling
from grantline.connectors.graph.frameworks.marshmallow import Marshmallow
from grantline.connectors.graph.frameworks.messages import Messages
from grantline.connectors.graph.frameworks.mybatis import MyBatis
from grantline.connectors.graph.frameworks.mybatis_plus import MyBatisPlus
from grantline.connectors.graph.frameworks.nest import Nest
from grantline.connectors.graph.frameworks.nest_messages import NestMessages
from grantline.connectors.graph.frameworks.node_auth import NodeAuth
from grantline.connectors.graph.frameworks.pages import Pages
from grantline.connectors.graph.frameworks.prisma import Prisma
from grantline.connectors.graph.frameworks.pydantic import Pydantic
from grantline.connectors.graph.frameworks.python_decorators import OwnRouting
from grantline.connectors.graph.frameworks.react import React
from grantline.connectors.graph.frameworks.request_state import RequestState
from grantline.connectors.graph.frameworks.requests import Requests
from grantline.connectors.graph.frameworks.spring import Spring
from grantline.connectors.graph.frameworks.spring_callbacks import SpringCallbacks
from grantline.connectors.graph.frameworks.sqlalchemy import SqlAlchemy
from grantline.connectors.graph.frameworks.static_files import StaticFiles
from grantline.connectors.graph.frameworks.stores import Stores
from grantline.connectors.graph.frameworks.vue import Vue

FRONT_ENDS = (Vue, React, Stores, Requests, Pages)
ROUTES = (
    Spring,
    SpringCallbacks,
    OwnRouting,
    RequestState,
    FastApi,
    Flask,
    DjangoViews,
    DjangoSerializers,
    DjangoUrls,
    Express,
    Nest,
    NestMessages,
    NodeAuth,
    StaticFiles,
)
DATA = (
    MyBatis,
    MyBatisPlus,
    Jpa,
    JpaObjects,
    BeanMappers,
    SqlAlchemy,
    Marshmallow,
    Marshalling,
    Pydantic,
    DjangoOrm,
    Prisma,
    LiteralSql,
)
ALL = (*ROUTES, *DATA, *FRONT_ENDS, Messages)
"""In the order in which they are asked: the first that knows a value gives it."""
